<!-- A BlueROV2 Heavy with a four-joint arm, above the seabed at z = 0.
     x is forward, y left and z up. Water, thrusters and station keeping are in underwater/. -->
<mujoco>
  <compiler angle="radian" autolimits="true"/>
  <!-- 240 Hz. Islands would solve with a copy of the inertia matrix, taken before the water's
       added mass is put into it. With several contacts a pair, MuJoCo 3.14 finds false, deep
       ones between a finger and a cylinder. -->
  <option timestep="0.004166666666666667" integrator="implicitfast" cone="elliptic" impratio="5">
    <flag island="disable" multiccd="disable"/>
  </option>
  <statistic center="0.38 0.05 0.5" extent="1.05"/>

  <visual>
    <global azimuth="58" elevation="-18"/>
    <headlight ambient="0.42 0.47 0.50" diffuse="0.30 0.33 0.35" specular="0 0 0"/>
    <quality shadowsize="2048" numslices="16" numstacks="4" numquads="1"/>
    <map znear="0.01" shadowclip="1.6"/>
  </visual>

  <default>
    <!-- The robot collides with everything but itself, and scenery never with scenery. -->
    <geom contype="0" conaffinity="1" friction="0.6" solref="0.01 1"/>
    <joint solreflimit="0.01 1"/>
    <site group="5"/>
    <default class="trim">
      <geom contype="0" conaffinity="0" mass="0"/>
    </default>
    <default class="robot">
      <geom contype="1" conaffinity="0" material="arm"/>
      <joint armature="0.02"/>
      <position kp="45" kv="4" forcerange="-9 9"/>
      <default class="finger">
        <joint type="slide" range="0 0.045" armature="0.2" damping="15"/>
        <geom type="box" size="0.045 0.004 0.01" mass="0.03" material="finger" priority="1"
              friction="1 0.01" condim="4" solimp="0.95 0.99 0.001"/>
      </default>
    </default>
    <!-- Group 1 is what the wrist camera, which faces away from it, leaves out. -->
    <default class="hull">
      <geom contype="0" conaffinity="0" mass="0" group="1" material="frame"/>
    </default>
  </default>

  <asset>
    <texture type="skybox" builtin="gradient" rgb1="0.16 0.45 0.58" rgb2="0.03 0.15 0.26"
             width="8" height="48"/>
    <texture name="tiles" type="2d" builtin="checker" rgb1="1 1 1" rgb2="0.88 0.88 0.88"
             width="64" height="64"/>
    <material name="seabed" texture="tiles" texrepeat="5 5" texuniform="true"
              rgba="0.56 0.60 0.52 1" specular="0"/>
    <material name="wall" texture="tiles" texrepeat="5 5" texuniform="true"
              rgba="0.42 0.52 0.57 1" specular="0"/>
    <material name="frame" rgba="0.10 0.11 0.13 1"/>
    <material name="foam" rgba="0.10 0.50 0.85 1"/>
    <material name="arm" rgba="0.80 0.82 0.84 1"/>
    <material name="finger" rgba="0.08 0.08 0.09 1"/>
    <material name="steel" rgba="0.30 0.33 0.36 1"/>
    <material name="paint" rgba="0.84 0.68 0.12 1"/>
    <material name="handle" rgba="0.92 0.16 0.10 1"/>
  </asset>

  <worldbody>
    <light directional="true" pos="-0.5 -0.4 2.5" dir="0.35 0.25 -1" diffuse="0.45 0.47 0.47"
           specular="0 0 0"/>
    <geom name="seabed" type="plane" size="4 4 1" material="seabed"/>

    <body name="base" pos="0 0 0.8" childclass="robot">
      <freejoint/>
      <inertial pos="0 0 0" mass="13" diaginertia="0.26 0.23 0.37"/>
      <geom name="hull" type="box" size="0.2285 0.2875 0.09" group="3"/>
      <geom class="hull" type="capsule" fromto="-0.16 0 0.02 0.16 0 0.02" size="0.057" material="arm"/>
      <geom class="hull" type="cylinder" fromto="-0.15 0 -0.06 0.15 0 -0.06" size="0.03"/>
      <geom class="hull" type="box" pos="0.215 -0.099 0.019" size="0.045 0.03 0.008"/>
      <replicate count="2" euler="0 0 3.141592653589793">
        <geom class="hull" type="box" pos="0 0.112 0.06" size="0.2 0.05 0.03" material="foam"/>
        <geom class="hull" type="box" pos="0 0.166 -0.08" size="0.2285 0.005 0.01"/>
        <geom class="hull" type="box" pos="0 0.166 0.025" size="0.2285 0.005 0.012"/>
        <geom class="hull" type="box" pos="0.2165 0.166 -0.03" size="0.012 0.005 0.055"/>
        <geom class="hull" type="box" pos="-0.2165 0.166 -0.03" size="0.012 0.005 0.055"/>
        <geom class="hull" type="box" pos="0.17 0 -0.085" size="0.02 0.166 0.005"/>
        <geom class="hull" type="box" pos="0 0.2825 0.064" size="0.18 0.005 0.008"/>
        <geom class="hull" type="cylinder" pos="0.118 0.215 0.064" size="0.048 0.025"/>
        <geom class="hull" type="cylinder" pos="-0.118 0.215 0.064" size="0.048 0.025"/>
        <geom class="hull" type="cylinder" pos="0.088 0.102 -0.04" zaxis="0.866 -0.5 0" size="0.045 0.03"/>
        <geom class="hull" type="cylinder" pos="-0.088 0.102 -0.04" zaxis="0.866 0.5 0" size="0.045 0.03"/>
      </replicate>

      <!-- With all joints at zero the arm points forward. A positive bend lowers it. -->
      <body name="turret" pos="0.24 -0.099 0.029">
        <joint name="slew" axis="0 0 1" range="-1.2 1.2"/>
        <geom type="cylinder" fromto="0 0 0 0 0 0.03" size="0.024" mass="0.33" group="1"/>
        <body name="upper_arm" pos="0 0 0.03">
          <joint name="shoulder" axis="0 1 0" range="-0.4 1.4"/>
          <geom type="capsule" fromto="0 0 0 0.14 0 0" size="0.02" mass="0.36" group="1"/>
          <body name="forearm" pos="0.14 0 0">
            <joint name="elbow" axis="0 1 0" range="-2 2"/>
            <geom type="capsule" fromto="0 0 0 0.09 0 0" size="0.02" mass="0.30" group="1"/>
            <body name="hand" pos="0.09 0 0">
              <joint name="wrist" axis="1 0 0" range="-3.5 3.5"/>
              <geom type="capsule" fromto="0.01 0 0 0.035 0 0" size="0.02" mass="0.24" group="1"/>
              <geom type="box" pos="0.052 0 0" size="0.009 0.053 0.013" mass="0.12" material="steel"/>
              <geom class="hull" type="box" pos="0.03 0 0.04" size="0.014 0.014 0.022"/>
              <!-- It looks along the fingers, tilted 20 degrees towards them. -->
              <camera name="wrist" pos="0.046 0 0.056" xyaxes="0 -1 0 0.342 0 0.940" fovy="75"/>
              <site name="tool" pos="0.136 0 0"/>
              <body name="finger_a" pos="0.106 0.004 0">
                <joint name="finger_a" class="finger" axis="0 1 0"/>
                <geom class="finger"/>
              </body>
              <body name="finger_b" pos="0.106 -0.004 0">
                <joint name="finger_b" class="finger" axis="0 -1 0"/>
                <geom class="finger"/>
              </body>
            </body>
          </body>
        </body>
      </body>
    </body>
  </worldbody>

  <tendon>
    <fixed name="jaw">
      <joint joint="finger_a" coef="0.5"/>
      <joint joint="finger_b" coef="0.5"/>
    </fixed>
  </tendon>
  <equality>
    <joint joint1="finger_a" joint2="finger_b" solref="0.01 1" solimp="0.95 0.99 0.001"/>
  </equality>

  <actuator>
    <position class="robot" joint="slew"/>
    <position class="robot" joint="shoulder"/>
    <position class="robot" joint="elbow"/>
    <position class="robot" joint="wrist"/>
    <!-- 7 N a fingertip. -->
    <position tendon="jaw" kp="2500" forcerange="-14 14"/>
  </actuator>

  <!-- Every task names the body that it manipulates "object". -->
  <sensor>
    <contact body1="finger_a" body2="object" data="force" reduce="netforce"/>
    <contact body1="finger_b" body2="object" data="force" reduce="netforce"/>
  </sensor>
</mujoco>
